# Usage: complete.zsh FOLDER LINE...
# Types each line and a tab at a real zsh, and prints "LINE|MATCH" for each match.
zmodload zsh/zpty
cat >setup.zsh <<END
fpath=(${(q)1} \$fpath)
END
cat >>setup.zsh <<'END'
autoload -Uz compinit && compinit -u -D
compadd() {
	local -a found
	if [[ ${@[1,(i)(-|--)]} != *-(O|A|D)\ * ]]; then
		builtin compadd -O found "$@"
		(($#found == 0)) || print -rl -- "$typed|"$^found >>matches
	fi
	builtin compadd "$@"
}
try() { typed=$BUFFER; zle complete-word; BUFFER=; print "<done>" }
zle -N try
bindkey '^I' try
unsetopt auto_list auto_menu
print "<done>"
END
shift
: >matches
zpty shell zsh -f -i
zpty -w shell '. ./setup.zsh'
zpty -r shell reply '*<done>*'
for line; do
	zpty -n -w shell "$line"$'\t'
	zpty -r shell reply '*<done>*'
done
zpty -d shell
cat matches
