// Sends the bytes of sent.hex to the top level's UART, 1.5% too fast, and prints those that come back.
module uart_bench;
  reg clk = 0, rst = 1, rx = 1;
  reg [7:0] sent, received;
  wire tx;
  integer file, bit_time, quiet = 0, in_bit, out_bit;

  gf_top top (.clk(clk), .rst(rst), .uart_rx(rx), .uart_tx(tx));

  always #50 clk = !clk;

  initial begin
    if (!$value$plusargs("bit_time=%d", bit_time)) $finish;
    file = $fopen("sent.hex", "r");
    #1000 rst = 0;
    while ($fscanf(file, "%h", sent) == 1)
      for (in_bit = 0; in_bit < 10; in_bit = in_bit + 1) begin
        rx = {1'b1, sent, 1'b0} >> in_bit;
        #(bit_time * 985 / 1000);
      end
    while (quiet < 1000) #(bit_time) quiet = quiet + 1;
    $finish;
  end

  always @(negedge tx) begin
    #(bit_time / 2);
    for (out_bit = 0; out_bit < 8; out_bit = out_bit + 1) #(bit_time) received[out_bit] = tx;
    #(bit_time) $write("%h", tx ? received : 8'hxx);
    quiet = 0;
  end
endmodule
