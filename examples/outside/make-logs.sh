#!/bin/sh
# Makes logs/, in which two files are both over 1 MB and from the last week.
mkdir -p logs/web
seq 400000 >logs/app.log
seq 300000 >"logs/web/access 1.log"
seq 400000 >logs/old.log
seq 10 >logs/small.log
touch -d '30 days ago' logs/old.log
