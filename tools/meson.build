tools = files(
  'allocs.bt',
  'callers.bt',
  'connects.bt',
  'errors.bt',
  'execs.bt',
  'fail.bt',
  'io.bt',
  'latency.bt',
  'leaks.bt',
  'locks.bt',
  'opens.bt',
  'rate.bt',
  'slow.bt',
  'stall.bt',
  'throws.bt',
  'waits.bt',
)
library_sources += custom_target('tools',
  input: ['embed.py', tools],
  output: 'tools.c',
  command: [find_program('python3'), '@INPUT0@', '@OUTPUT@', tools],
)
install_data(tools, install_dir: get_option('datadir') / 'sonde/tools', install_mode: 'rwxr-xr-x')
