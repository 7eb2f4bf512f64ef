"""From a variant and a compiled signature to what a back end needs: bytes and sizes."""
