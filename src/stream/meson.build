library_sources += files(
  'catalog.c',
  'names.c',
  'recording/reader.c',
  'stream.c',
  'value.c',
)
