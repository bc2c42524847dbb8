! Marks regions and time steps for racetrace, from Fortran. Compile this file with your program.
!
! The marks do nothing unless racetrace is recording. Make them between MPI_Init and MPI_Finalize,
! and the first one outside any threaded section.
! There is no library to link, except that dlsym needs -ldl before glibc 2.34.
module racetrace_regions
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: racetrace_region_begin, racetrace_region_end, racetrace_time_step

  interface
    type(c_funptr) function dlsym(handle, name) bind(c, name="dlsym")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function
  end interface

  abstract interface
    subroutine begin_mark(name, length) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), value :: length
    end subroutine
    subroutine end_mark() bind(c)
    end subroutine
    subroutine step_mark(number) bind(c)
      import
      integer(c_int64_t), value :: number
    end subroutine
  end interface

  procedure(begin_mark), pointer :: recorder_begin
  procedure(end_mark), pointer :: recorder_end
  procedure(step_mark), pointer :: recorder_step
  logical :: searched = .false., found = .false.

contains

  ! Opens a region on this thread. Regions nest. Trailing blanks are no part of the name.
  subroutine racetrace_region_begin(name)
    character(len=*), intent(in) :: name
    if (recording()) call recorder_begin(name, len_trim(name, kind=c_size_t))
  end subroutine

  ! Closes this thread's innermost region.
  subroutine racetrace_region_end()
    if (recording()) call recorder_end()
  end subroutine

  ! Says that a step of the time loop begins.
  subroutine racetrace_time_step(number)
    integer, intent(in) :: number
    if (recording()) call recorder_step(int(number, c_int64_t))
  end subroutine

  logical function recording()
    if (.not. searched) then
      found = c_associated(address("racetrace_begin"))
      if (found) then
        call c_f_procpointer(address("racetrace_begin"), recorder_begin)
        call c_f_procpointer(address("racetrace_end"), recorder_end)
        call c_f_procpointer(address("racetrace_step"), recorder_step)
      end if
      searched = .true.
    end if
    recording = found
  end function

  ! On Linux the null handle is RTLD_DEFAULT, which searches the whole process.
  type(c_funptr) function address(name)
    character(len=*), intent(in) :: name
    address = dlsym(c_null_ptr, name // c_null_char)
  end function

end module
