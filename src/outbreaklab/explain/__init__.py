"""SHAP values of fitted models."""
