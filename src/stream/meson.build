library_sources += files(
  'allocation.c',
  'catalog.c',
  'names.c',
  'recording/reader.c',
  'stream.c',
  'value.c',
)
