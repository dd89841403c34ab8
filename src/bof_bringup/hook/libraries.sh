# `ros2 launch` reads the launch files with the system's Python, whichever environment is active. This lends
# it the libraries of the virtual environment that built the workspace, which the nodes already use.
_bof_venv="$(sed -n '1s|^#!"\{0,1\}\(.*\)/bin/python.*|\1|p' "$COLCON_CURRENT_PREFIX/lib/bof_bringup/bof")"
if [ -f "$_bof_venv/pyvenv.cfg" ]; then
  for _bof_site in "$_bof_venv"/lib/python*/site-packages; do
    export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$_bof_site"
  done
fi
unset _bof_venv _bof_site
