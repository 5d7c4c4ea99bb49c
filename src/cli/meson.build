command_sources += files(
  'console.c',
  'help.c',
  'input.c',
  'main.c',
  'option_values.c',
  'options.c',
  'record.c',
  'report.c',
  'report_options.c',
  'signals.c',
  'stat.c',
  'trace.c',
)
