library_sources += files(
  'catalog.c',
  'names.c',
  'stream.c',
  'value.c',
)
