"""Average precision and counting errors."""

IOUS = (0.25, 0.5)
ERRORS = ("RMSE", "nz-RMSE", "rRMSE", "nz-rRMSE")

# Each figure's name for one class, and for the mean over classes.
MEANS = {
    **{f"AP@{iou}": f"mAP@{iou}" for iou in IOUS},
    **{f"recall@{iou}": f"recall@{iou}" for iou in IOUS},
    **{error: f"m-{error}" for error in ERRORS},
}
