CFLAGS = -O2 -Wall

conf: conf.c
	$(CC) $(CFLAGS) -o $@ conf.c
