subdir('syntax')

library_sources += files(
)
