"""What streamsim is measured against."""
