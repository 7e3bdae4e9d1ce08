"""The field's classic predictors, cross-validated on the same catalogue as the deep model."""
