"""Ways to place the first centers."""

from fcm_cli.core.search.seeding import mountain, subtractive

PEAK_METHODS = {"mountain": mountain.centers, "subtractive": subtractive.centers}
