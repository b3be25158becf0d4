{
  global:
    _Unwind_Backtrace;
    _Unwind_GetCFA;
    _Unwind_GetDataRelBase;
    _Unwind_GetGR;
    _Unwind_GetIP;
    _Unwind_GetIPInfo;
    _Unwind_GetLanguageSpecificData;
    _Unwind_GetRegionStart;
    _Unwind_GetTextRelBase;
  local: *;
};
