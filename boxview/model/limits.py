"""Bounds far above real use. Past one, boxview refuses quickly instead of exhausting memory."""

MB = 1 << 20
GB = 1 << 30

LABEL_FILE_BYTES = 64 * MB  # one image's text or XML file
LIST_FILE_BYTES = 512 * MB  # a list of images
YAML_FILE_BYTES = 2 * MB  # also lists of class names
JSON_FILE_BYTES = 16 * GB
JSON_VALUE_BYTES = 256 * MB  # one record or top-level value
RECODED_JSON_BYTES = 1 * GB  # JSON that is not UTF-8 is converted in memory
NESTING = 100  # levels of XML, YAML or a box's JSON attributes
XML_ELEMENTS = 2_000_000
YAML_VALUES = 100_000
NAME_LENGTH = 1000  # a line in a list of class names
BAD_ROWS = 1000  # in one text file; the rest of it is then left unread
YAML_ALIASES = 1000
CLASS_NUMBER = 100_000
COORDINATE = 1e15
IMAGE_PIXELS = 1_000_000_000
FOLDER_DEPTH = 64
SURVEYED_FILES = 20_000_000
ARCHIVE_ENTRIES = 5_000_000
ARCHIVE_BYTES = 200 * GB
ARCHIVE_RATIO = 200  # unpacked size over packed, heeded above 1 GB


def size_text(size: int) -> str:
    return f"{size / GB:,.3g} GB" if size >= GB else f"{size / MB:,.0f} MB"
