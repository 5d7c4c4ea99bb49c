library_sources += files(
  'fields.c',
  'places.c',
  'printer.c',
  'reader.c',
  'table.c',
  'heap/charts.c',
  'heap/json.c',
  'heap/text.c',
)
