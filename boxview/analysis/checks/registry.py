"""Every kind of problem, and the checks that run on the columns.

To add a check, give its kind a title here, and put a Check into BOX_CHECKS or IMAGE_CHECKS.
"""

from boxview.analysis.checks.boxes import BOX_CHECKS
from boxview.analysis.checks.class_names import similar_class_names
from boxview.analysis.checks.images import IMAGE_CHECKS

CHECKS = (*BOX_CHECKS, *IMAGE_CHECKS)
CLASS_CHECKS = (similar_class_names,)

# In the order in which problems of one severity are listed.
KINDS = {
    "wrong-notation": "Rows in another notation",
    "bad-file": "Unreadable label files",
    "bad-row": "Unreadable records",
    "duplicate-id": "Repeated or zero ids",
    "unknown-class": "Unknown classes",
    "size-mismatch": "Wrong image sizes",
    "out-of-bounds": "Boxes that leave the image",
    "inverted-box": "Inverted boxes",
    "empty-box": "Empty boxes",
    "unreadable-image": "Unreadable images",
    "missing-image": "Missing images",
    "bad-prediction": "Unreadable predictions",
    "suspected-label": "Suspected label errors",
    "unmatched-prediction": "Predictions that fit no image",
    "split-leak": "Pictures in two splits",
    "similar-class-names": "Similar class names",
    "conflicting-box": "One box, two classes",
    "duplicate-box": "Duplicate boxes",
    "tiny-box": "Tiny boxes",
    "duplicate-image": "Duplicate images",
    "exif-rotation": "Rotated photos",
    "unlabelled-image": "Images without labels",
}
