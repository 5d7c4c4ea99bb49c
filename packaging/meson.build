# The manual pages and completions are made from what the command says of itself, and from docs/.
meson.add_install_script(find_program('python3'), '-B', files('install_help.py'),
  command.full_path(), meson.project_version(), get_option('mandir'), get_option('datadir'))

doc_dir = get_option('datadir') / 'doc/sonde'
install_subdir('../docs', install_dir: doc_dir)
install_data('../README.md', install_dir: doc_dir)
