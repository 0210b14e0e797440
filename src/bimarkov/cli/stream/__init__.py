"""bimarkov stream: lines come from a `Source`, a `LineReader` parses them, and a `Reporter` feeds the model."""
