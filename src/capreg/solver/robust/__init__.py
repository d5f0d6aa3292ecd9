"""The default estimator, which regresses matrices that are freed of gain and bounded."""
