"""The statistics that the other stages share. Each is written once, here."""
