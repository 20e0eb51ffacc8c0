"""The two-branch object classifier. See docs/classifier-model.md."""
