"""The plots that `capreg.plot` offers."""
