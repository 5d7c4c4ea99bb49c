library_sources += files(
  'fields.c',
  'places.c',
  'printer.c',
  'table.c',
)
