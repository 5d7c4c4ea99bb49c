library_sources += files(
  'merge.c',
  'run.c',
)
