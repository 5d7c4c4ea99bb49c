library_sources += files(
  'merge.c',
  'run.c',
  'selection.c',
)
