"""What a file is, by its first bytes."""

import re
import zlib
from contextlib import suppress

from fcm_cli.core.errors import FcmError

PEEK_BYTES = 512
GZIP_BITS = 31  # how zlib is told to expect a gzip header

NIFTI = rb"\x5c\x01\0\0|\0\0\x01\x5c|\x1c\x02\0\0n|\0\0\x02\x1cn"  # the size of its header
READ = {
    rb"PAR1": "parquet",
    rb"ARROW1\0": "feather",
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd": "zstd",
    rb"BZh[1-9](1AY&SY|\x17)": "bz2",
    rb"\xfd7zXZ": "xz",
    rb"PK\x03\x04": "zip",
    rb"\xd0\xcf\x11\xe0": "workbook",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0": "stata",
    rb"\0{12}\xc2\xea\x81\x60": "sas7bdat",
    rb"HEADER RECORD\*{7}LIBRARY": "xport",
    rb"\x89PNG": "png",
    rb"\xff\xd8\xff": "jpeg",
    rb"II[*+]\0|MM\0[*+]": "tif",
    rb"\x93NUMPY": "npy",
    NIFTI: "nii",
}
OTHER_IMAGE = "a GIF, WebP, BMP, HEIC, AVIF or DICOM image"
NOT_READ = {
    rb"PARE": "an encrypted Parquet file",
    rb"GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|.{4}ftyp(hei|avif)|.{128}DICM": OTHER_IMAGE,
    rb"\$FL[23]": "an SPSS file",
    rb"HEADER RECORD\*{7}LIBV8": "a SAS transport file of version 8",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"\x89HDF": "an HDF5 file",
    rb"SQLite format 3": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"RD[XA][23]\n|X\n\0\0\0": "an R data file",
    rb"ORC": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"FEA1": "a Feather file of version 1",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar": "an archive of a kind that is not read",
}
# Only these signatures count in a file whose first bytes have no control character.
LOOK_LIKE_TEXT = (b"%PDF-", b"HEADER RECORD", b"<stata_dta>", b"BZh")


def kind_of(name: str, start: bytes) -> str:
    """A value of READ, or "text". Any other known kind is refused by name."""
    if looks_like_text(start):
        return "text"  # such as a table whose first column is called PAR1
    if what := unread_kind(start):
        raise not_a_table(name, what)
    return signed_kind(start)


def signed_kind(start: bytes) -> str:
    """A value of READ, "nii.gz" or "text", by the signature alone."""
    kind = next((kind for signature, kind in READ.items() if re.match(signature, start)), "text")
    with suppress(zlib.error):
        if kind == "gzip" and re.match(NIFTI, zlib.decompressobj(GZIP_BITS).decompress(start, 5)):
            return "nii.gz"
    return kind


def looks_like_text(start: bytes) -> bool:
    """Are a file's first bytes free of control characters, and of the signatures that are words?"""
    has_control = re.search(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]", start)
    return not has_control and not start.startswith(LOOK_LIKE_TEXT)


def unread_kind(start: bytes) -> str | None:
    """What a file is, if it is a known kind that holds no table for fcm."""
    return next((what for sign, what in NOT_READ.items() if re.match(sign, start, re.DOTALL)), None)


def not_a_table(name: str, what: str) -> FcmError:
    """The error for a kind of file that is not read. `what` is such as "an SPSS file"."""
    forms = "it as PNG, TIFF or NIfTI" if what == OTHER_IMAGE else "the table as CSV or Parquet"
    return FcmError(f"{name} is {what}, which fcm does not read. Save {forms}.")
