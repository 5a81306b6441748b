"""One folder for each built-in adapter, with all that is particular to its runtime.

adapter.py           `ADAPTER`. Only the executor imports it, under the runtime's own Python, from 3.9 on.
definition.py        `RUNTIME`: its built-in backends and its packages. It must not import the runtime.
reproducer.py.jinja  The script of a reproducer, if it has one. It extends a template in `reproducers/`.
reproducer.py        `template_variables`, if that script needs more than a backend's options.

parameters.py, beside the folders, is what the adapters of compilers share.

To add a runtime, add its folder, and its name to `_FOLDERS` in `backends/catalog.py`.
"""
