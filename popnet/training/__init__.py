"""Lightning modules and the stages of a fit."""
