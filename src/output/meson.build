library_sources += files(
  'fields.c',
  'places.c',
  'printer.c',
  'reader.c',
  'table.c',
)
