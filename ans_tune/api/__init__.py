"""The Python API: one function for each command.

`storage` is a database URL. It defaults to ANS_TUNE_STORAGE, and then to sqlite:///ans-tune.db. `server` is the
address of an `ans-tune serve`, and defaults to ANS_TUNE_SERVER unless `storage` is given. Wrong input raises
`InputError`. Heavy modules are imported where they are needed, so that `status` stays quick.
"""
