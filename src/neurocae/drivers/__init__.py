"""Where the jobs run: in this process, as DVC's stages, or in a pipeline's pods."""
