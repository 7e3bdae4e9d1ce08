"""Whether a picture is fit to publish, judged without any training."""
