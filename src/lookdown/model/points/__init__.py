"""The oriented heads, which describe an object by nine points."""
