/* Scratch folders. */
#ifndef SERRATE_TESTS_SUPPORT_FOLDERS_H
#define SERRATE_TESTS_SUPPORT_FOLDERS_H

/* A set-up and a teardown for cmocka: the state is the path of a new folder. There is one at a time. */
int folder_create(void **state);
int folder_remove(void **state);

#endif
