/* LoaderVersion and the stamp of a module slot, beside glibc's loader. A capture
 * must never take the library for loaded if it was gone before the capture began.
 * With -DREADS_ONCE, the total is read only at the end, which is wrong. */

byte loads = 1, loaded = 1;
bool list_is_locked, is_closing;
bool library_is_there = true;
byte others;
byte stamp;

active proctype Loader() {
  byte events;
  do
  :: events < 5 -> events++;
    if
    :: /* _dl_add_to_namespace_list */
       list_is_locked = true; loaded++; loads++; list_is_locked = false;
       others++
    :: /* _dl_close_worker */
       library_is_there || others > 0 -> is_closing = true; list_is_locked = true;
       if
       :: library_is_there -> library_is_there = false
       :: others > 0 -> others--
       fi;
       loaded--; list_is_locked = false; is_closing = false
    fi
  :: break
  od
}

active [2] proctype Capture() {
  byte turns, version, total, count;
  bool was_there;
  do
  :: turns < 2 - (_pid - 1) ->
    atomic { turns++; was_there = library_is_there; version = 0 }
    if
    :: is_closing
    :: else ->
#ifndef READS_ONCE
      total = loads;
#endif
      count = loaded;
      if
      :: list_is_locked
      :: else ->
#ifdef READS_ONCE
        total = loads;
#endif
        if
        :: loads == total -> version = 2 * total - count
        :: else
        fi
      fi
    fi;
    if
    :: version != 0 && stamp == version -> assert(was_there)
    :: else ->
      if
      :: library_is_there -> stamp = version
      :: else
      fi
    fi;
    atomic { version = 0; total = 0; count = 0; was_there = false }
  :: break
  od
}
