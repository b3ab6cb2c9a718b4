"""The hardware in NumPy. Training produces a design, and every later step reads one."""
