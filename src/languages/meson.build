library_sources += files(
  'go/go.c',
  'language.c',
  'v8/v8.c',
)
