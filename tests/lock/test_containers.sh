#!/bin/sh
# Containers that share only read-only binds of the driver's libraries: by unshare, and by runc.
# shellcheck source=tests/support/common.sh
. "$TEST_SOURCE/tests/support/common.sh"

need unshare runc setpriv
[ "$(id -u)" = 0 ] || skip "needs root"
[ ! -e /proc/driver/nvidia ] || skip "a real NVIDIA driver would hide the doubles"
unshare --mount --pid --fork unshare --map-root-user true 2>/dev/null || skip "needs namespaces"
LD_LIBRARY_PATH=$(doubles)
export LD_LIBRARY_PATH DOUBLE_MACHINE=gpu PATH="$scratch/bin:$PATH"
mkdir bin image
cp "$TEST_BUILD/gpulock" bin
cp "$LD_LIBRARY_PATH"/lib*.so.1 image
chmod -R a+rX "$scratch"

# contained 'LIBRARY...' COMMAND...: another user's, in new user, PID and mount namespaces with a
# /var/tmp of its own. It has the host's copy of those libraries, and its image's of the others.
cat >bin/contained <<'END'
#!/bin/sh
exec setpriv --reuid 61001 --regid 61001 --clear-groups \
	unshare --map-root-user --mount --pid --fork --mount-proc sh -ec '
	for library in $1; do
		mount --bind -o ro "$LD_LIBRARY_PATH/$library" "image/$library"
	done
	shift
	mount -t tmpfs tmpfs /var/tmp
	exec env -u GPULOCK_DIR container=test LD_LIBRARY_PATH="$PWD/image" "$@"' sh "$@"
END
chmod 755 bin/contained
both='libcuda.so.1 libnvidia-ml.so.1'

for bound in "$both" libcuda.so.1 libnvidia-ml.so.1; do
	expect 75 gpulock run -- env -u GPULOCK_TOKEN contained "$bound" gpulock run -n true
	said 'held by a job in another lock directory or container.*GPULOCK_TOKEN'
	expect 0 gpulock run -- contained "$bound" gpulock run -n true
	[ ! -s out ] || fail "it warned, though the lock holds: $(cat out)"
done
expect 0 gpulock run -- env -u GPULOCK_TOKEN contained "$both" gpulock status
said 'held .*elsewhere'
expect 0 contained "$both" gpulock doctor
said 'locks on these cards hold in every directory'

# Two that have nothing to do with each other.
mkfifo -m 666 started finish
contained "$both" gpulock run --fraction 2/3 -- sh -c 'echo >started; read -r _ <finish' &
read -r _ <started
expect 75 contained "$both" gpulock run -n --fraction 1/2 true
expect 0 contained "$both" gpulock run -n --fraction 1/3 true
echo >finish
wait $!

# A root of its own, where the libraries are found through ldconfig's cache.
mkdir -p root/etc root/opt/driver root/var/tmp
cp image/* root/opt/driver
cp bin/gpulock root
echo /opt/driver >root/etc/ld.so.conf
mounts='{"destination": "/proc", "type": "proc", "source": "proc"},
	{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}'
bind() {
	mounts="$mounts, {\"destination\": \"$2\", \"type\": \"bind\", \"source\": \"$1\",
		\"options\": [\"bind\", \"ro\"]}"
}
for folder in /usr /bin /lib /lib64; do
	[ ! -d $folder ] || bind $folder $folder
done
ldconfig -r root
configure() {
	cat >config.json <<-END
		{"ociVersion": "1.0.2", "root": {"path": "root"}, "mounts": [$mounts],
		"process": {"cwd": "/", "user": {"uid": 0, "gid": 0},
			"args": ["/gpulock", "run", "-n", "true"],
			"env": ["PATH=/usr/bin:/bin", "container=runc", "DOUBLE_MACHINE=gpu"]},
		"linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}]}}
	END
}
set -- runc --root "$scratch/state" --rootless true run --no-new-keyring "gpulock-test-$$"

# A driver that is baked into the image is not covered, and is warned of.
configure
expect 0 gpulock run -- "$@"
said 'private to this container'

for library in $both; do
	bind "$LD_LIBRARY_PATH/$library" "/opt/driver/$library"
done
configure
expect 75 gpulock run -- "$@"
expect 0 "$@"
[ ! -s out ] || fail "it warned, though the lock holds: $(cat out)"
