# An ordinary firmware build, of the folder that `opkiln compile --sources` wrote. Run it in there:
#     make -f EXAMPLE/Makefile CPU=cortex-m55 run
CPU = cortex-m4
EXAMPLE := $(dir $(lastword $(MAKEFILE_LIST)))
BOARD = $(if $(filter cortex-m55,$(CPU)),mps3-an547,mps2-an386)
FLAGS = -mcpu=$(CPU) -mthumb -mfloat-abi=hard -O2 -ffunction-sections -fdata-sections
OBJECTS = $(patsubst %,%.$(CPU).o,person person_weights picture main mps2)
vpath %.c $(EXAMPLE)
vpath %.S $(EXAMPLE)../firmware

$(CPU).elf: $(OBJECTS)
	arm-none-eabi-gcc $(FLAGS) -nostartfiles -Wl,--gc-sections,-z,noexecstack \
	    -Wl,--defsym=flash_bytes=512K,--defsym=ram_bytes=256K -T$(EXAMPLE)../firmware/mps2.ld $^ -o $@

%.$(CPU).o: %.cpp
	arm-none-eabi-g++ $(FLAGS) -std=c++20 -fno-exceptions -fno-rtti -Wno-psabi -c $< -o $@
%.$(CPU).o: %.c person.h
	arm-none-eabi-gcc $(FLAGS) -I. -c $< -o $@
%.$(CPU).o: %.S
	arm-none-eabi-gcc $(FLAGS) -c $< -o $@

.PHONY: run
run: $(CPU).elf
	qemu-system-arm -M $(BOARD) -display none -monitor none -serial none -nic none -semihosting \
	    -kernel $< 2>&1
