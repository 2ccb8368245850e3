liburl.a: url.o
	$(AR) rcs $@ $^
