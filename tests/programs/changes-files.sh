# `changes-files.sh make` makes the folder "data". `changes-files.sh change` changes it with common tools.
set -e
if [ "$1" = make ]; then
    rm -rf data
    mkdir -p data/tree/deep data/old/deep data/real data/locked data/empty
    cd data
    for name in parallel stream stdio mapped replaced rewound cut fortran deleted redirected log edited one two \
        linked unlinked mode dated python rotated target scrubbed tree/deep/leaf old/deep/leaf real/leaf locked/leaf; do
        echo "earlier $name" > $name
    done
    ln linked linked-too
    ln unlinked unlinked-too
    ln -s target symlink
    ln -s missing dangling
    ln -s one redirected-symlink
    mkfifo pipe
    chmod 640 edited
    chmod 750 tree
    find . -exec touch -h -d '2001-02-03 04:05:06.7' {} +
    exit
fi
cd data
echo new > redirected
echo appended >> log
sed -i s/earlier/later/ edited
mv one swap; mv two one; mv swap two
echo new > linked
rm unlinked pipe
echo through > symlink
echo through > dangling
ln -sf two redirected-symlink
chmod 600 mode
touch dated
mv rotated rotated.1; gzip rotated.1
rm -r tree; echo file > tree
mv old new; echo new > new/deep/leaf; mkdir old; echo new > old/other
mv real elsewhere; ln -s elsewhere real; echo new > real/leaf
echo new > locked/new; chmod 500 locked
rmdir empty
mkdir -p made/deep; cp target made/deep/copy; ln target made/link; mktemp -d made/XXXXXX > /dev/null
env -i /bin/sh -c 'echo new > scrubbed'
/usr/bin/python3 -c 'import subprocess; open("python", "r+").write("#"); subprocess.run(["/bin/rm", "linked-too"], env={})'
