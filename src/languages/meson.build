library_sources += files(
  'go/go.c',
  'jvm/jvm.c',
  'language.c',
  'v8/v8.c',
)
