# Puts the page, its style, its scripts and Chart.js into one C++ source. Takes -DCHART_JS, -DSCRIPTS and -DOUTPUT.
file(READ ${CHART_JS} script)
string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" script "${script}")
foreach(file IN LISTS SCRIPTS)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${file} text)
  string(APPEND script "\n${text}")
endforeach()
file(READ ${CMAKE_CURRENT_LIST_DIR}/style.css style)
file(READ ${CMAKE_CURRENT_LIST_DIR}/index.html page)
string(REPLACE "<style></style>" "<style>${style}</style>" page "${page}")
string(REPLACE "<script></script>" "<script>${script}</script>" page "${page}")

# A content security policy wants its hashes in Base64.
function(policy_hash text result)
  string(SHA384 hex "${text}")
  set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  foreach(start RANGE 0 93 3)
    string(SUBSTRING ${hex} ${start} 3 twelve_bits)
    foreach(operator / %)
      math(EXPR index "0x${twelve_bits} ${operator} 64")
      string(SUBSTRING ${alphabet} ${index} 1 digit)
      string(APPEND digits ${digit})
    endforeach()
  endforeach()
  set(${result} "'sha384-${digits}'" PARENT_SCOPE)
endfunction()
policy_hash("${script}" script_hash)
policy_hash("${style}" style_hash)

file(WRITE ${OUTPUT} "#include \"tools/monitor/page.hpp\"
std::string_view prorata::monitor::page() { return R\"embedded(${page})embedded\"; }
std::string_view prorata::monitor::page_policy() {
  return \"default-src 'none'; connect-src 'self'; img-src data:; script-src ${script_hash}; style-src ${style_hash}\";
}
")
