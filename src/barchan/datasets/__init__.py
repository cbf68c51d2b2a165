"""Problems and samples to try barchan on."""
