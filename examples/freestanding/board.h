/* All that the firmware needs of its board. */
#ifndef BOARD_H
#define BOARD_H

void board_print(const char *text);

/* Where the program starts, with a stack and with its static data in place. It runs firmware_run(). */
void board_start(void);

/* Returns zero if all went well. */
int firmware_run(void);

#endif
