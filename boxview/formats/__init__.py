"""Label formats. Each lies in codecs and may use shared; the rest is the engine for all."""
