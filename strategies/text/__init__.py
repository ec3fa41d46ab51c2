"""What the strategies share about text: decoding, parsing, the line merge and the scan for secrets."""
