"""This package holds what every format shares: types, shapes, entries, documents, findings and symbols."""
