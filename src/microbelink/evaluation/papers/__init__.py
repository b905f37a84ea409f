"""The experiments of the WMGHMDA and PRWHMDA papers, rerun on HMDAD and compared with the published values."""
