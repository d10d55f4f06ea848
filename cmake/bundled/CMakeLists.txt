# Static builds of lowbit's libraries, with only the parts that it uses. cmake/bundled.cmake runs this project.
cmake_minimum_required(VERSION 3.22)
project(bundled LANGUAGES C)
include(ExternalProject)
include(ProcessorCount)
ProcessorCount(cores)
set(prefix ${CMAKE_INSTALL_PREFIX})

# The licences of the libraries that are built gather here, for the artefacts to carry.
file(GLOB header_licences ${LOWBIT_SOURCES}/headers/usr/share/doc/*/copyright)
foreach(licence IN LISTS header_licences)
  string(REGEX REPLACE ".*/(libjs-|node-)?([^/]*)/copyright" "\\2" name ${licence})
  string(REGEX REPLACE "-dev$" "" name ${name})
  configure_file(${licence} ${prefix}/licences/${name}.txt COPYONLY)
endforeach()

function(bundle name)
  configure_file(${LOWBIT_SOURCES}/${name}/debian/copyright ${prefix}/licences/${name}.txt COPYONLY)
  set(source ${LOWBIT_SOURCES}/${name})
  # A folder here stands in for a library's own project, which would also build programs and shared libraries.
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  endif()
  ExternalProject_Add(${name} SOURCE_DIR ${source} ${ARGN})
endfunction()

# bundle_by_cmake(NAME [-DOPTION=VALUE...] [other arguments of ExternalProject_Add])
function(bundle_by_cmake name)
  set(settings)
  foreach(setting CMAKE_TOOLCHAIN_FILE CMAKE_INSTALL_PREFIX ANDROID_ABI ANDROID_PLATFORM LOWBIT_ZIG_TARGET LOWBIT_SOURCES)
    list(APPEND settings -D${setting}=${${setting}})
  endforeach()
  bundle(${name} CMAKE_ARGS ${settings} -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE=-O2 -DCMAKE_INSTALL_LIBDIR=lib
         -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_C_VISIBILITY_PRESET=hidden -DCMAKE_POLICY_VERSION_MINIMUM=3.5
         -DBUILD_SHARED_LIBS=OFF ${ARGN})
endfunction()

set(tools CC=${CMAKE_C_COMPILER} AR=${CMAKE_AR} RANLIB=${CMAKE_RANLIB})

bundle_by_cmake(utf8proc)
# WebAssembly cannot run code that it generates, and macOS lets only entitled programs do so.
if(EMSCRIPTEN OR APPLE)
  set(jit OFF)
else()
  set(jit ON)
endif()
bundle_by_cmake(pcre2 -DPCRE2_SUPPORT_JIT=${jit} -DPCRE2_BUILD_PCRE2GREP=OFF -DPCRE2_BUILD_TESTS=OFF)

if(LOWBIT_TESTS)
  bundle_by_cmake(googletest -DCMAKE_CXX_FLAGS_RELEASE=-O0)
endif()

if(LOWBIT_PICTURES)
  bundle_by_cmake(zlib)
  bundle_by_cmake(libpng1.6)
  # Its vector code would need an assembler, and gives the same pixels.
  bundle_by_cmake(libjpeg-turbo -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF -DWITH_SIMD=OFF
                  BUILD_COMMAND ${CMAKE_COMMAND} --build . --target jpeg-static
                  INSTALL_COMMAND ${CMAKE_COMMAND} -E make_directory ${prefix}/lib ${prefix}/include
                  COMMAND ${CMAKE_COMMAND} -E copy libjpeg.a ${prefix}/lib
                  COMMAND ${CMAKE_COMMAND} -E copy jconfig.h <SOURCE_DIR>/jerror.h <SOURCE_DIR>/jmorecfg.h
                          <SOURCE_DIR>/jpeglib.h ${prefix}/include)
endif()

if(LOWBIT_HUB)
  set(unused afalgeng aria async autoload-config bf blake2 camellia capieng cast cmac cmp cms comp ct des dgram dsa
      dso dtls ec2m engine gost idea legacy md4 mdc2 module ocb ocsp psk rc2 rc4 rfc3779 rmd160 scrypt seed shared siphash
      siv sm2 sm3 sm4 srp srtp tests ts ui-console whirlpool)
  list(TRANSFORM unused PREPEND no-)
  if(WIN32)
    # Windows has TLS of its own, with its store of certificates, so OpenSSL only checks the hashes of downloads.
    set(platform mingw64 no-asm no-dh no-ec no-tls no-sock)
    set(tls -DCURL_USE_SCHANNEL=ON -DCURL_USE_OPENSSL=OFF -DENABLE_UNICODE=ON)
  else()
    set(platform linux-${CMAKE_SYSTEM_PROCESSOR})
    set(tls -DCURL_USE_OPENSSL=ON -DOPENSSL_INCLUDE_DIR=${prefix}/include -DOPENSSL_SSL_LIBRARY=${prefix}/lib/libssl.a
        -DOPENSSL_CRYPTO_LIBRARY=${prefix}/lib/libcrypto.a)
    if(APPLE)
      # zig has none of Apple's frameworks, which these two would use.
      set(platform darwin64-arm64 CPPFLAGS=-DOPENSSL_NO_APPLE_CRYPTO_RANDOM)
      list(APPEND tls -DENABLE_IPV6=OFF)
    endif()
  endif()
  bundle(openssl
         CONFIGURE_COMMAND perl <SOURCE_DIR>/Configure ${platform} ${unused} --prefix=${prefix} --libdir=lib
                           --openssldir=/etc/ssl ${tools} "CFLAGS=-O1 -fPIC -w"
         BUILD_COMMAND make -s -j${cores} build_libs
         INSTALL_COMMAND make -s install_dev)
  # Where the certificates are is found out when the program runs.
  bundle_by_cmake(curl ${tls} -DHTTP_ONLY=ON -DBUILD_CURL_EXE=OFF -DBUILD_TESTING=OFF -DENABLE_MANUAL=OFF
                  -DPICKY_COMPILER=OFF -DCURL_ZLIB=OFF -DUSE_LIBIDN2=OFF -DCURL_USE_LIBPSL=OFF -DCURL_USE_LIBSSH2=OFF
                  -DCURL_DISABLE_NTLM=ON -DCURL_CA_BUNDLE=none -DCURL_CA_PATH=none DEPENDS openssl)
endif()

if(LOWBIT_LINE_EDITOR)
  set(configure <SOURCE_DIR>/configure --quiet --host=${LOWBIT_TRIPLET} --prefix=${prefix} ${tools} "CFLAGS=-O1 -w")
  bundle(ncurses
         CONFIGURE_COMMAND ${configure} --with-build-cc=cc --with-termlib --disable-widec --enable-overwrite
                           --with-default-terminfo-dir=/usr/share/terminfo
                           --with-terminfo-dirs=/etc/terminfo:/lib/terminfo:/usr/share/terminfo --without-ada
                           --without-cxx --without-debug --without-gpm --without-manpages --without-progs --without-tests
         BUILD_COMMAND make -s -C include
         COMMAND make -s -j${cores} -C ncurses ../lib/libtinfo.a
         INSTALL_COMMAND make -s -C include install
         COMMAND ${CMAKE_COMMAND} -E copy lib/libtinfo.a ${prefix}/lib)
  # Debian's patches make its build scripts look out of date, and make would want Autotools to renew them.
  set(no_autotools ACLOCAL=true AUTOCONF=true AUTOHEADER=true AUTOMAKE=true)
  bundle(libedit
         CONFIGURE_COMMAND ${configure} --disable-shared --disable-examples CPPFLAGS=-I${prefix}/include
                           LDFLAGS=-L${prefix}/lib
         BUILD_COMMAND make -s -j${cores} ${no_autotools}
         INSTALL_COMMAND make -s install ${no_autotools}
         DEPENDS ncurses)
endif()
