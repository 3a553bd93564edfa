# gpulock-top is built only if this compiler can link with ncursesw. TOP is then its path.

NCURSES_CFLAGS ?= $(filter -I%,$(shell pkg-config --cflags ncursesw 2>/dev/null))
NCURSES_LIBS ?= $(shell pkg-config --libs ncursesw 2>/dev/null || echo -lncursesw)

TOP := $(shell echo 'int main(void) { return !initscr(); }' | \
	$(CC) $(CPPFLAGS) $(NCURSES_CFLAGS) -include curses.h $(LDFLAGS) -x c -o /dev/null - \
	$(NCURSES_LIBS) 2>/dev/null && echo $(BUILD)/gpulock-top)

all: $(TOP)

$(BUILD)/tools/top/%.o: ALL_CPPFLAGS += $(NCURSES_CFLAGS)

$(BUILD)/gpulock-top: $(STATIC) \
	$(call objects,$(wildcard tools/top/*.c) $(patsubst %,tools/%.c,command users) \
	$(patsubst %,tools/show/%.c,table devices queue links cells view))
	$(LINK) $(NCURSES_LIBS)
