#!/bin/bash
# Makes the files that nl2sh.py asks about, in the working directory. NL2SH's own file systems are
# not used: these are made up, with a spread of names, sizes, ages and modes for commands to find.
set -e

# add PATH DAYS_OLD, with the content on standard input.
add() {
  mkdir -p "$(dirname "$1")"
  cat >"$1"
  touch -d "$2 days ago 3 hours ago" "$1"
}

seq -f 'echo "step %g of the setup"' 24 | add setup_nl2b_fs_1.sh 3

mkdir testbed workspace

cd testbed
printf 'Hello, World!\nfoo bar\n' | add textfile7.txt 0
printf '<?php\necho "Hello";\n?>\n' | add hello.php 2
printf 'class Hello {\n  // TODO: greet\n}\n' | add Hello.java 5
printf 'import os\n\nprint(os.name)\nprint("hello")\n' | add hello.py 9
printf 'int main(void) {\n  return 0;\n}\n' | add hello.c 45
printf 'first line\nsecond line of text\n\nfoo\n' | add dir1/textfile1.txt 1
printf '<?php\n\nphpinfo();\nexit(0);\n?>\n' | add dir1/info.php 12
printf 'class Tool {\n  int size;\n  int count;\n}\n' | add dir1/subdir1/Tool.java 20
printf 'def add(a, b):\n    # Sums.\n    return a + b\n' | add dir1/subdir1/add.py 0
printf '#!/bin/sh\necho hello\n' | add dir1/subdir1/run.sh 4
printf 'pear\napple\npear\nfig\n' | add dir2/subdir1/textfile2.txt 35
printf '<html>\n<p>Hello</p>\n</html>\n' | add dir2/subdir2/index.html 100
printf '<html>\n<h1>foo</h1>\n</html>\n' | add dir2/about.html 18
printf 'console.log("foo");\n' | add dir2/subdir2/app.js 6
printf 'name,size\nfoo,3\nbar,12\n' | add 'dir2/two words.csv' 400
printf 'apple\nplum\ntext with foo and bar\n' | add dir3/subdir1/subsubdir1/textfile3.txt 8
printf 'scratch\n' | add dir3/subdir1/subsubdir1/tmp/tmp.txt 15
printf 'Foo\nBar\n' | add dir3/subdir1/subsubdir1/FooBar/notes.txt 60
seq 300000 | add dir3/big.log 2
seq 500 | gzip -n | add dir3/old.log.gz 90
printf 'debug=1\n' | add .settings 30
add dir3/empty.txt 7 </dev/null
mkdir dir3/unused
chmod 755 dir1/subdir1/run.sh
ln -s textfile1.txt dir1/link

cd ../workspace
seq -f 'line %g of a long file' 40 | add dir1/long.txt 1
printf 'start the job\nterminate the job\nerror: no job\nthe end\n' | add dir1/terminate.txt 3
printf 'delta 4\nalpha 10\ncharlie 7\nalpha 10\n' | add dir1/a.txt 0
printf 'one two three\n\nfour five\nhello world\n' | add dir1/file.txt 10
printf '#include <stdio.h>\n\nint sum(int a, int b) {\n  return a + b;\n}\n' | add dir1/sum.c 40
printf '#!/bin/bash\necho "hello"\ndate\n' | add dir1/hello.sh 6
printf 'dir1/a.txt\ndir1/file.txt\n' | add files.txt 2
printf 'pass 12\nfail 3\nskip 1\n' | add results.txt 0
printf 'hello again\n' | add dir2/hello.txt 25
printf 'hello again\n' | add dir2/copy/hello.txt 200
printf 'SELECT 1;\n' | add dir2/query.sql 14
seq 30000 | add dir2/numbers.log 4
printf 'hidden\n' | add .hidden 50
add dir2/empty 70 </dev/null
mkdir test
chmod 755 dir1/hello.sh
ln -s dir1/a.txt latest
tar -cf - dir1 | gzip -n | add archive.tar.gz 5
