# Lead the search paths that a command inherits from the checkout to its worktree.
# The command's own shell reads this, be it bash 3.2 or dash. It starts no process, and leaves no variable behind.

# _own_paths CHECKOUT WORKTREE "NAMES THAT ALWAYS MOVE" "NAMES THAT MOVE WHERE THE WORKTREE HAS THE PATH"
_own_paths() {
    local _checkout="$1" _worktree="$2" _name _rest _entry _new
    for _name in $3 $4; do
        eval "_rest=\${$_name-}"
        [ -n "$_rest" ] || continue
        _rest=$_rest: _new=
        while [ -n "$_rest" ]; do
            _entry=${_rest%%:*} _rest=${_rest#*:}
            case " $3 " in *" $_name "*) _own_entry always ;; *) _own_entry if-there ;; esac
            _new=$_new:$_entry
        done
        eval "$_name=\${_new#:}"
    done
}

# It climbs and compares folders, because the checkout may be spelt through a link.
_own_entry() {
    local _above="$_entry"
    while [ "${_above#/}" != "$_above" ]; do
        if [ "$_above" -ef "$_checkout" ]; then
            _above=$_worktree${_entry#"$_above"}
            if [ "$1" = always ] || [ -e "$_above" ]; then _entry=$_above; fi
            return
        fi
        if [ "$_above" -ef "$_worktree" ] || [ "$_above" -ef "$_checkout/.." ]; then return; fi
        # A Python environment holds dependencies, and own_python.py sees to it.
        if [ -f "$_above/pyvenv.cfg" ] || [ -d "$_above/conda-meta" ]; then return; fi
        _above=${_above%/*}
    done
}
