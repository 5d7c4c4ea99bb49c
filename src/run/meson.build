library_sources += files(
  'merge.c',
  'recording.c',
  'run.c',
  'self.c',
)
